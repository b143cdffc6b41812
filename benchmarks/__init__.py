"""The measurements that the manual cites. README.md in this folder says how to run them."""
