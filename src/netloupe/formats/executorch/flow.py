"""Following a method's instructions. The jumps that the exporter writes become branches and loops again."""

from __future__ import annotations

from netloupe import budget
from netloupe.dialects.aten.signatures import Computed, Item
from netloupe.errors import ModelError
from netloupe.formats.executorch.delegates import record_delegate
from netloupe.formats.executorch.instructions import COPY_INTO_ROW, Delegate, Jump, Kernel, Move, Plan
from netloupe.formats.executorch.kernels import record_kernel
from netloupe.formats.executorch.memory import Memory
from netloupe.model import Value


class Follower:
    def __init__(self, plan: Plan, file_name: str) -> None:
        self._plan = plan
        self._file_name = file_name
        self._loop_ends = {
            each.target: at for at, each in enumerate(plan.instructions) if isinstance(each, Jump) and each.target <= at
        }
        """For the first instruction of each loop, the jump that leads back to it."""

    def follow(self, memory: Memory, start: int, end: int, is_loop_body: bool = False) -> None:
        at = start
        while at < end:
            instruction = self._plan.instructions[at]
            if at in self._loop_ends and not (is_loop_body and at == start):
                at = self._loop(memory, at, end)
                continue
            if isinstance(instruction, Jump):
                at = self._branches(memory, instruction, at, end)
                continue
            if isinstance(instruction, Move):
                memory.write(instruction.target, memory.read(instruction.source))
            elif isinstance(instruction, Delegate):
                record_delegate(memory, instruction, at)
            elif isinstance(instruction, Kernel) and not (is_loop_body and instruction.op == COPY_INTO_ROW):
                record_kernel(memory, instruction, at)
            at += 1

    def _unknown_jump(self, at: int) -> ModelError:
        place = f"{self._file_name}: instruction {at} of {self._plan.name:.200}"
        return ModelError(f"{place} is a jump that belongs to no branch or loop. The file may be damaged.")

    def _branches(self, memory: Memory, jump: Jump, at: int, end: int) -> int:
        """Record an `If`: a jump over the first branch, which ends in a jump over the second.

        Returns where they join.
        """
        if not at < jump.target <= end:
            raise self._unknown_jump(at)
        condition, last = memory.read(jump.condition), self._plan.instructions[jump.target - 1]
        if not isinstance(condition, Value | Computed):
            return at + 1 if condition else jump.target
        first_end = after = jump.target
        if isinstance(last, Jump) and jump.target <= last.target <= end and memory.read(last.condition) is False:
            first_end, after = jump.target - 1, last.target
        then, otherwise = memory.body("then"), memory.body("else")
        self.follow(then, at + 1, first_end)
        self.follow(otherwise, jump.target, after)
        written = {**then.contents.maps[0], **otherwise.contents.maps[0]}
        results = [index for index in written if index in then.contents and index in otherwise.contents]
        sides = [(body.recorder, [body.read(index) for index in results]) for body in (then, otherwise)]
        for index, result in zip(results, memory.recorder.choose(condition, *sides), strict=True):
            memory.store(index, result)
        return after

    def _loop(self, memory: Memory, start: int, end: int) -> int:
        """Record a `map` or `scan` loop. It ends by incrementing a counter, comparing it and jumping back."""
        back = self._loop_ends[start]
        counter, count = self._counting(memory, start, back, end)
        budget.spend(back - start)
        kernels = [each for each in self._plan.instructions[start : back - 2] if isinstance(each, Kernel)]
        made = {index for kernel in kernels if not kernel.works_in_place for index in kernel.results}
        changed = [index for kernel in kernels for index in kernel.changed if index not in made]
        firsts = {memory.owner_of(index): None for index in changed if memory.read(index) is not None}
        body = memory.body("body")
        body.write(counter, Computed(body.recorder.input("step", (), "int64"), "int"))
        for index in firsts:
            body.write(index, body.recorder.input(f"state_{index}"))
        self.follow(body, start, back - 2, is_loop_body=True)
        rows = [each.arguments for each in kernels if each.op == COPY_INTO_ROW and each.arguments[2:] == (counter,)]
        results = memory.recorder.loop(
            count,
            None,
            [memory.read(index) for index in firsts],
            body.recorder,
            next_condition=None,
            next_states=[body.read(index) for index in firsts],
            collected=[body.read(row[1]) for row in rows],
        )
        for index, result in zip([*firsts, *(row[0] for row in rows)], results, strict=True):
            memory.store(index, result)
        return back + 1

    def _counting(self, memory: Memory, start: int, back: int, end: int) -> tuple[int, Item]:
        """The index of a loop's counter, and the number of steps."""
        if start + 2 <= back < end:
            add, compare, jump = self._plan.instructions[back - 2 : back + 1]
            if isinstance(add, Kernel) and isinstance(compare, Kernel) and isinstance(jump, Jump):
                form = add.op, len(add.arguments), compare.op, len(compare.arguments), compare.results
                if form == ("executorch_prim::add", 2, "executorch_prim::eq", 2, (jump.condition,)):
                    counter, counts = add.arguments[0], [memory.read(index) for index in add.arguments]
                    if counts == [0, 1] and add.results == compare.arguments[:1] == (counter,):
                        return counter, memory.read(compare.arguments[1])
        raise self._unknown_jump(back)
