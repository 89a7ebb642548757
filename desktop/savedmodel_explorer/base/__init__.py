"""What every layer uses: jobs, child processes, caches, bundled files and safe text."""
