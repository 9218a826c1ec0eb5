"""The root of every error that reins raises on purpose."""

from collections.abc import Iterable

from reins.user_code import is_user_code


class ReinsError(Exception):
    """Bad usage, input or quest. The message names the place and the way out."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of the whole traceback."""
        return own_frames(self, str(self))


class QuestError(ReinsError):
    """The quest's own definition is wrong."""


class SourceError(ReinsError):
    """Items could not be read; none were added."""


class StorageError(ReinsError):
    """The disk refused a write. Whatever was reported before it is safe."""


def own_frames(error: BaseException, message: str) -> list[str]:
    """Write a traceback with only the user's frames, those of the error's cause included."""
    import traceback

    frames = traceback.extract_tb(error.__traceback__)
    frames += traceback.extract_tb(error.__cause__.__traceback__) if error.__cause__ else ()
    lines = traceback.format_list([each for each in frames if is_user_code(each.filename)])
    return [*map(str.rstrip, lines), f"{type(error).__name__}: {message}"]


def nearest(name: str, known: Iterable[str]) -> str:
    """Return the end of a message about an unknown name: the likeliest meant, or the choices."""
    from rapidfuzz import distance, process

    choices = {choice.casefold(): choice for choice in known}
    alike = distance.OSA.normalized_similarity
    if close := process.extractOne(
        name[:200].casefold(), [*choices], scorer=alike, score_cutoff=0.55
    ):
        return f"; did you mean `{choices[close[0]]}`?"
    listed = ", ".join(f"`{choice}`" for choice in list(choices.values())[:20])
    return f"; known: {listed}" if listed else ""


def needs_extra(subject: str, extra: str) -> str:
    return (
        f"{subject} needs the extra `{extra}`; in a clone of reins, run: pip install '.[{extra}]'"
    )


def explain(error: BaseException) -> str:
    """Describe an exception from a user's code in one line, with the place that raised it."""
    import traceback

    if isinstance(error, ReinsError):
        return str(error)
    summary = f"{type(error).__name__}: {error}"
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if is_user_code(file := frame.f_code.co_filename):
            return f"{summary} ({file.rpartition('/')[2]}:{line})"
    return summary
