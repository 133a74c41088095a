"""Where the bytes come from: paths, archives, workbooks, a download, and the built-in sample."""
