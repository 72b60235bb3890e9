"""What an operator watches: the log and the metrics. Neither ever holds a prompt or an answer."""
