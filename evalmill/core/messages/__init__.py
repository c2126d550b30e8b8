"""The one set of readers of providers' messages: for logs, models' replies and endpoints' replies.

`reading` takes a message, a request or a response in any SDK's spelling, `parts` what a message is
made of, and `reasoning` what is no part of it. `replies` gives one turn's reply and calls, from a
response or, through `events` and `streams`, from a stream. `usage` reads token counts.
"""
