"""The files of Darknet that several scripts read or write."""
