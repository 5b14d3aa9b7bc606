"""What every other package uses: errors, child processes, sockets, text, waiting, tables and atomic writes."""
