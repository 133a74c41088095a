"""The kinds of job that the core asks for."""

BATCH = "batch"  # its argument is the change that counts only after one
PURGE = "purge"  # its arguments are erased users whom master data still holds
RECOVER_MERGES = "recover_merges"  # asked for by an upgrade
