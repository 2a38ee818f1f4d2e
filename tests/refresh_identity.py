"""`make identity`: records the present syntax hashes in `macso/runs/identity.json`.

It first computes each reference of `references.py` whose code has been edited. If a reference no
longer gives its recorded numbers, its module gets a new behaviour version, and so that module's
runs are trained again. For a change that no reference shows, name the module as an argument. It
then gets a new version in any case. `macso/runs/identity.py` explains the scheme.
"""

import contextlib
import io
import json
import sys
import warnings
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))  # this checkout's code, whatever is installed

import numpy as np
from references import REFERENCES

from macso.runs import identity
from macso.system.files import digest

RECORDED = Path(__file__).with_name("references.json")


def compute(name):
    """Return a reference's results, as `references.json` stores them."""
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        found = REFERENCES[name].compute()
    return {
        key: value if isinstance(value, str) else [float(f"{x:.9g}") for x in np.ravel(value)]
        for key, value in found.items()
    }


def differences(name, found, recorded):
    """Return the keys whose values differ. The tolerance is a share of a key's largest value."""

    def same(ours, theirs):
        if isinstance(ours, str) or theirs is None or len(ours) != len(theirs):
            return ours == theirs
        allowed = REFERENCES[name].tolerance * np.abs(theirs).max() + 1e-9
        return np.abs(np.subtract(ours, theirs)).max() <= allowed

    changed = [key for key in found if not same(found[key], recorded.get(key))]
    return changed + [key for key in recorded if key not in found]


def code_behind(name):
    """Return the syntax hashes of all the modules that a reference runs."""
    kind = name.partition(":")[0]
    needed_by = {"reader": ["macso.data.prepare"], "metric": [], "calibrator": [], "reference": []}
    needed_by["predictor"] = [identity.PREDICTING]
    usual = [identity.TRAINING, "macso.metrics", "macso.posthoc"]
    return identity.syntax_of(REFERENCES[name].module, *needed_by.get(kind, usual))


def present_syntax():
    """Return the syntax hash of every module that `identity.json` must list."""
    found = dict(identity.syntax_of("macso", "macso.losses", "macso.models"))  # users import these
    for name in REFERENCES:
        found |= code_behind(name)
    return found


def refresh(named):
    """Update `identity.json` and `references.json`. The ``named`` modules get new versions."""
    shipped, recorded = json.loads(identity.SHIPPED.read_text()), json.loads(RECORDED.read_text())
    syntax, changed = present_syntax(), dict.fromkeys(named, "it was named")
    if unknown := set(named) - set(syntax):
        sys.exit(f"No number depends on {', '.join(unknown)}. Name a module of identity.json.")
    for name, reference in REFERENCES.items():
        if name not in recorded:
            recorded[name] = compute(name)
        elif not code_behind(name).items() <= shipped["syntax"].items():
            found = compute(name)
            if keys := differences(name, found, recorded[name]):
                recorded[name] = found
                changed.setdefault(reference.module, f"'{name}' differs in {', '.join(keys)}")
    for module, reason in changed.items():
        # A hash and not a count, so that two checkouts never give one version to different code.
        shipped["versions"][module] = digest(syntax, shipped["versions"].get(module))
        print(f"{module} has a new version: {reason}.")
    shipped["syntax"] = syntax
    lines = (f"{json.dumps(name)}: {json.dumps(recorded[name])}" for name in REFERENCES)
    # Write the versions first, so that a crash cannot leave new numbers under an old version.
    identity.SHIPPED.write_text(json.dumps(shipped, indent=2, sort_keys=True) + "\n")
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    print("Stored runs of all other code still count." if changed else "No number has changed.")


if __name__ == "__main__":
    refresh(sys.argv[1:])
