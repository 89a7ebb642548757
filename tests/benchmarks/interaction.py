"""How long the window takes to answer, and to come back to its event loop. Linux only.

python tests/benchmarks/interaction.py MODELS [PART ...]
"""

import gc
import random
import resource
import subprocess
import sys
import time
from pathlib import Path

from savedmodel_explorer.gui.launch import import_qt

import_qt()

# ruff: noqa: E402
from PySide6.QtCore import QEventLoop, QPoint, Qt, QTimer
from PySide6.QtTest import QTest

from savedmodel_explorer.gui import tasks
from savedmodel_explorer.gui.app import take_over
from savedmodel_explorer.gui.shell import Application
from savedmodel_explorer.gui.window.main_window import MainWindow
from savedmodel_explorer.model.refs import ObjectRef
from savedmodel_explorer.system.settings import Settings

FIXTURE = Path(__file__).parents[1] / "fixtures" / "made" / "keras2-tf215"


class Bench:
    def __init__(self, models):
        self.models, settings = models, Settings()
        settings.read_only = True
        self.window = MainWindow(settings)
        self.window.resize(1280, 800)
        self.window.show()
        self.stall = 0

    def until(self, done):
        """Runs the event loop, noting the longest time for which it did not come round."""
        loop, beat, last = QEventLoop(), QTimer(interval=1), [time.perf_counter()]

        def tick():
            now = time.perf_counter()
            self.stall, last[0] = max(self.stall, now - last[0]), now
            if done():
                loop.quit()

        beat.setTimerType(Qt.TimerType.PreciseTimer)
        beat.timeout.connect(tick)
        beat.start()
        loop.exec()

    def timed(self, action, done=tasks.all_idle):
        """Milliseconds until the answer is on the screen."""
        start = time.perf_counter()
        action()
        self.until(done)
        Application.processEvents()
        return 1000 * (time.perf_counter() - start)

    def open(self, name, quietly=False):
        tab = self.window.open_path(self.models / name)
        self.until(lambda: not tab.is_waiting)
        if not quietly:
            self.report(f"{name}: opening", "done")
        self.until(tasks.all_idle)
        return tab.page

    def report(self, title, text):
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        print(f"{title:<44}{text}; longest stall {1000 * self.stall:.0f} ms, peak {peak:.0f} MB")
        self.stall = 0

    def wide(self):
        page, chance = self.open("wide-100k"), random.Random(0)
        self.report("wide-100k: background work", "done")
        panel, nodes = page.left.panel().stored, range(len(page.document.objects))
        wide = max(nodes, key=lambda node: len(page.document.objects.edges[node]))
        name = page.document.tree.path(nodes[-1])

        def expand(n):
            panel.view.expand(panel.model.index(n, 0, panel.model.index_of(wide)))

        def click(n):
            spot = QPoint(150, 10 + 20 * (n % 30))
            QTest.mouseClick(panel.view.viewport(), Qt.MouseButton.LeftButton, pos=spot)

        self.timed(lambda: page.session.select(ObjectRef(nodes[-1])))
        for title, action in (
            ("click on a row in sight", click),
            ("jump to any object", lambda n: page.session.select(ObjectRef(chance.choice(nodes)))),
            ("expand", expand),
            ("search keystroke", lambda n: page.toolbar.search.setText(name[: 1 + n % len(name)])),
        ):
            times = sorted(self.timed(lambda n=n, action=action: action(n)) for n in range(100))
            self.report(f"wide-100k: {title}", f"median {times[50]:.0f} ms, 95% {times[94]:.0f} ms")

    def values(self):
        page = self.open("heavy-2g/export")
        self.report("heavy-2g: background work", "done")
        largest = max(page.document.tensors.values(), key=lambda tensor: tensor.nbytes)
        ref = ObjectRef(page.document.tree.find(largest.key.partition("/.ATTR")[0]))
        shown = lambda: page.right.panel().view.table.model().rowCount()  # noqa: E731
        first = self.timed(lambda: page.session.select(ref), shown)
        self.until(tasks.all_idle)
        self.report("heavy-2g: first cells, then statistics", f"{first:.0f} ms")
        modes = page.right.panel().view.modes
        for mode in (1, 2):
            drawn = self.timed(lambda mode=mode: modes.setCurrentIndex(mode))
            self.report(f"heavy-2g: first {modes.tabText(mode).lower()}", f"{drawn:.0f} ms")

    def picture(self, name):
        self.open(name)
        self.report(f"{name}: background work", "done")
        first = self.timed(lambda: self.window.run_command("panel Graph"))
        self.report(f"{name}: first picture", f"{first:.0f} ms")

    def resnet(self):
        self.picture("resnet50")

    def efficientnet(self):
        self.picture("efficientnet-b7")

    def densenet(self):
        self.picture("densenet121/model.keras")
        canvas = self.window.tab.page.right.panel().canvas
        bar = canvas.verticalScrollBar()

        def pan(n):
            bar.setValue(bar.maximum() * n // 100)
            canvas.viewport().repaint()

        times = sorted(self.timed(lambda n=n: pan(n)) for n in range(100))
        self.report(
            "densenet121/model.keras: panning", f"median {times[50]:.0f} ms, 95% {times[94]:.0f} ms"
        )

    def leaks(self):
        sizes = []
        for _ in range(120):
            page = self.open(FIXTURE, quietly=True)
            self.timed(lambda page=page: page.session.select(ObjectRef(22)))
            self.timed(lambda: self.window.run_command("panel Layers"))
            self.timed(lambda: self.window.run_command("close"))
            gc.collect()
            sizes.append(int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6)
        self.report("100 opens and closes, after 20", f"{sizes[19]:.1f} MB to {sizes[-1]:.1f} MB")


if __name__ == "__main__":
    if len(sys.argv) == 3:
        take_over(application := Application([]))
        getattr(Bench(Path(sys.argv[1])), sys.argv[2])()
    else:
        for part in sys.argv[2:] or (
            "wide",
            "values",
            "resnet",
            "efficientnet",
            "densenet",
            "leaks",
        ):
            subprocess.run([sys.executable, __file__, sys.argv[1], part], check=True)
