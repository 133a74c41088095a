"""`reelrank prep`, which splits a data set into a batch's part and a stream's."""
