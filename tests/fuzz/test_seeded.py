import random

import pytest

from tests.fuzz import Trials, all_targets
from tests.fuzz.mutations import mutate

TARGETS = all_targets()
TRIALS = 60


@pytest.mark.parametrize("name", TARGETS)
def test_changed_samples_are_read_or_refused(name, tmp_path):
    trials = Trials(TARGETS[name], TARGETS[name].write_samples(tmp_path))
    for sample in trials.samples:
        TARGETS[name].parse(sample)
    chance = random.Random(name)
    for _ in range(TRIALS):
        seed = chance.choice(trials.seeds)
        content = seed[1:]
        for _ in range(chance.randint(1, 2)):
            content = mutate(content, chance)
        trials.run(seed[:1] + content)
