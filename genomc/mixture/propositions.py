"""From what an analyst asks to pairs of propositions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from genomc.errors import InputError
from genomc.mixture.case import Reference
from genomc.mixture.hypotheses import RELATIONSHIPS, Relative
from genomc.mixture.model import MixtureModel
from genomc.mixture.results import Question
from genomc.mixture.trial import Pair


@dataclass(frozen=True)
class Propositions:
    """Hp: the suspects contributed. Hd: unknown people did in their place. `given` contribute under both."""

    suspects: tuple[Reference, ...]
    given: tuple[Reference, ...]
    non_contributors: tuple[Reference, ...]
    relative: str | None

    @property
    def named(self) -> int:
        return len(self.suspects) + len(self.given)

    def pair(self, model: MixtureModel, population: int) -> Pair:
        suspects, given = (
            [model.code(person) for person in people] for people in (self.suspects, self.given)
        )
        typed = sorted([*suspects, *given, *map(model.code, self.non_contributors)])
        nobody = model.hypothesis(population, typed)
        relative = Relative(suspects[0], self.relative) if self.relative else None
        return Pair(
            replace(nobody, contributors=tuple(sorted([*suspects, *given]))),
            replace(nobody, contributors=tuple(sorted(given)), relative=relative),
            f"Sampling with {' + '.join(person.name for person in (*self.given, *self.suspects))}",
        )

    def words(self, known: Sequence[Reference], numbers: Sequence[int]) -> tuple[str, str]:
        both = [person.name for person in (*known, *self.given)]
        relative = [f"a {self.relative} of {self.suspects[0].name}"] if self.relative else []

        def with_unknowns(names: list[str]) -> str:
            least, most = numbers[0] - len(names), numbers[-1] - len(names)
            count = str(most) if least == most else f"{least} to {most}"
            return " + ".join(names + ([f"{count} unknown{'s' * (count != '1')}"] if most else []))

        return with_unknowns([*both, *(person.name for person in self.suspects)]), with_unknowns(
            both + relative
        )


def propositions(question: Question, known: Sequence[Reference], most_unknowns: int) -> list[Propositions]:
    """Each suspect alone; for a joint question also all together, and each given the others."""
    suspects, others = question.suspects, question.non_contributors
    if question.relative not in (None, *RELATIONSHIPS):
        raise InputError(
            "--relative", f"there is no '{question.relative}'. Choose from: {', '.join(RELATIONSHIPS)}."
        )
    names = [person.name for person in (*known, *suspects, *others)]
    for name in names if len(set(names)) < len(names) else ():
        if names.count(name) > 1:
            raise InputError("--suspect", f"'{name}' is named twice. Give each person one part in the case.")
    needed = len(suspects) if question.joint else min(len(suspects), 1)
    if needed > most_unknowns:
        raise InputError(
            "--contributors",
            f"{len(known)} known and {needed} suspected people need {len(known) + needed} or more.",
        )
    rows = [Propositions((person,), (), others, question.relative) for person in suspects]
    if question.joint and len(suspects) > 1:
        rows.append(Propositions(suspects, (), others, None))
        for person in suspects:
            rest = tuple(other for other in suspects if other is not person)
            rows.append(Propositions((person,), rest, others, question.relative))
    return rows
