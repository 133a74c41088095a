"""What reelrank needs of the machine: files, locks, processes, Java and the network."""
