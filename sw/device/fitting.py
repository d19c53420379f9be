"""Compiles a user's model for a core, or says which shipped model that core would run."""

from segsnn.golden.errors import InputError, Option
from segsnn.golden.model import Model
from segsnn.hw.limits import Limits
from segsnn.sw.compiler import Program, obstacles
from segsnn.sw.models import SHIPPED, open_model


def compile_for(model: Model, limits: Limits) -> Program:
    try:
        return Program(model, limits)
    except InputError as error:
        message = f"{Option('model')}: this model does not fit this core: {error}"
    for name in SHIPPED:
        other = open_model(name)
        alike = (other.input.kind, other.classes) == (model.input.kind, model.classes)
        if alike and not obstacles(other, limits):
            raise InputError(f"{message}. Give {Option('model', name)}, which fits")
    raise InputError(message)
