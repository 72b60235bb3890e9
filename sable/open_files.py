import resource


def allow_files(wanted: int) -> int:
    """Raises this process's limit on open files. Returns how many of `wanted` it may have."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if soft != resource.RLIM_INFINITY and soft < allowed:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
        except (ValueError, OSError):  # macOS has a lower limit than the one that it states
            return soft
    return allowed
