"""The HTTP service.

One process talks to clients and never converts. It spools each body to a folder (`uploads`), has
a worker process (`workers`, `worker_process`) call the library on it (`jobs`), and sends back the
file that the worker wrote (`dispatch`). A new route is a function in `jobs` and one in `routes`.
"""
