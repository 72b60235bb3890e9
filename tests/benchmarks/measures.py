from tests.benchmarks import audit, boards, chat, loading, passes

MEASURES = {
    "cpu": passes.cpu,
    "per-task": passes.per_task,
    "conversations": passes.conversations,
    "slow-engine": passes.slow_engine,
    "scale": passes.scale,
    "loading": loading.loading,
    "chat": chat.chat,
    "boards": boards.boards,
    "audit": audit.audit,
}
