# Check unit tests.
