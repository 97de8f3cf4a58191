"""The numbers behind trims and summaries. Those that a user can set have their defaults in `config/policy.py`."""

# Trims
BIG = 80  # tokens that a note must save; less is not worth losing the text for
STEPS_IN_HAND = 8  # a model that reads a few files and runs a test acts on them within about this many steps
FIRST_GAIN = 0.10  # of the window: the least that is worth a pass
LATER_GAIN = 0.25  # every pass spoils the cache, so while there is room the later ones wait for more
CACHE_SECONDS = 300  # after this most providers have dropped the cache, so there is none to spoil
UNDER_BUDGET = 2 / 3  # of a budget that the user set: to stop at the budget would mean a pass at every step
CHANGING_FILES_PART = 0.5  # of a default budget, kept for them even when a few long logs are the work in hand
REGIONS_FOLLOWED = 64  # in one file or one edit: a bound on the time that excerpts take
SHORTEST_FOLD = 3  # steps; with fewer, their own notes say more for about as much

# Notes
BIG_ARGUMENT = 120  # characters; a shorter one is hardly longer than its note
GIST = 200  # characters: enough to say what a command was for, or which tests failed

# Summaries
TOKENS_PER_WORD = 1.5  # in prose that is full of paths and names
SMALLEST_SUMMARY = 150  # tokens: five headings, with a line under each
SUMMARY_PART = 1 / 3  # of the room under the target; the latest steps, word for word, are worth the rest
RUNAWAY = 4  # times the size asked for, at which a model is taken to be looping; on a local server that takes hours
SAFE_PART = 2 / 3  # of a room: models overrun the length asked for, and a summary that is cut off is of no use
PIECE_SUMMARY_SHARE = 1 / 8  # of the window: the summary so far goes with every piece of a transcript, and comes back
TRANSCRIPT_ENDS = (1000, 500)  # characters of a call or a result; they say what was done, and what came of it
SMALLER_TRIES = 3  # for a transcript that the server finds too large, each with smaller pieces
RETRY_GROWTH = 0.04  # of the window, to be added before a failed summary is tried again: about twice before it is full
AFTER_OVERFLOW = 0.85  # of a request refused with no figure, taken for the window; six tries then reach about a third

# The ledger, in shares of the window
MESSAGES_SHARE = 0.15  # for the user's earlier messages
WHOLE_MESSAGES_SHARE = 0.40  # for the task in hand and the first message; with more there is no room left to work
CHANGED_FILES_SHARE = 0.12  # some hundreds of paths at 32k
OTHER_FILES_SHARE = 0.015  # a file that was only read is easily found again
LEDGER_SPACES = (1.0, 0.4, 0.0)  # parts of those shares, tried in turn when the window is very full
MESSAGE_HEAD, MESSAGE_TAIL = 200, 40  # the fewest characters that still say what a message asked for
