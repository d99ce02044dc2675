"""What the commands need to print a stranger's text."""


def printable(text: str) -> str:
    """Escapes whatever could steer a terminal, or make one line look like two."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
