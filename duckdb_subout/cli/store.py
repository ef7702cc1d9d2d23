"""`subout store`: the results of one run as ordinary tables."""

from . import sources, writing
from .calling import load_inputs, result_of, stored_name
from .flags import Values
from .functions import STORED


def run(values: Values) -> None:
    names = {
        stored_name(function, values): function
        for function in STORED
        if function != "entities" or values["entity"]
    }
    with sources.connect_to(values) as con:
        writing.check_into(con, values["into"], names, values["overwrite"])
        loaded = load_inputs(con, values)
        tables = {name: result_of(con, function, loaded) for name, function in names.items()}
        writing.store(con, tables, values["into"], values["overwrite"])
