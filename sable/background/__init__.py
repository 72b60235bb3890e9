"""Work that outlasts a request: the job queue, its brokers, a worker's threads, and a clean shutdown."""
