"""Give tabs titles that tell them apart."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path


def distinct_titles(tabs: Sequence[tuple[str, Path | None]]) -> list[str]:
    """Add to equal titles the nearest folder in which their paths differ, or else a number."""
    titles = []
    for title, path in tabs:
        rivals = [other for name, other in tabs if name == title and other and other != path]
        folders = enumerate(path.parents if path and rivals else ())
        own = (
            folder.name
            for depth, folder in folders
            if all(
                folder.name != above.name
                for other in rivals
                for above in other.parents[depth : depth + 1]
            )
        )
        folder_name = next(own, path.parent.name if path and rivals else "")
        titles.append(f"{title} – {folder_name}" if folder_name else title)
    seen: Counter[str] = Counter()
    for place, title in enumerate(titles):
        seen[title] += 1
        titles[place] = f"{title} ({seen[title]})" if seen[title] > 1 else title
    return titles
