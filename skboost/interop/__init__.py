"""Models to and from other libraries, each of which is imported when it is first needed."""
