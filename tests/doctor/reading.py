"""Reading a verdict of `firstfault doctor --json`."""


def check(verdict, name):
    return next(line for line in verdict["node"]["checks"] if line["name"] == name)


def findings(verdict, name):
    return [item for item in verdict["findings"] if item["rule"] == f"doctor.{name}"]


def only(verdict, name):
    """Return the check's one finding, which must come with a fix."""
    (item,) = findings(verdict, name)
    assert item["advice"], item
    return item


def words(item):
    return " ".join([item["summary"], *item["advice"]])
