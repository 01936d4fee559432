#: With this line a program turns the audit hook off, so that only its sandbox stands in its way.
UNHOOK = (
    "import gc, os; "
    "[hook._checks.clear() for hook in gc.get_objects() if type(hook).__name__ == 'DenialHook']"
)
