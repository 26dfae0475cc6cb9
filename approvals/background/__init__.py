"""Work that no request waits for: thread pools, timers and the event loop."""
