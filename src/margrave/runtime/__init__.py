"""What every layer needs from the machine: compilation, threads, time and progress."""
