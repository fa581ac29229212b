"""Derives a library function's keyword arguments from the declaration of its options."""

import functools
import inspect
from collections.abc import Callable, Mapping
from types import NoneType
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar, cast, get_args, get_origin

from graphdef_ir.converter.errors import InvalidError
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.protos.arguments import (
    listed,
    require_limits,
    require_string,
    require_text,
)
from graphdef_ir.schemas.options import Option, Options, SourceOptions, declared

P = ParamSpec("P")
Input = TypeVar("Input")
Declared = TypeVar("Declared", bound=Options)
Result = TypeVar("Result")


def takes(
    options: Callable[P, Declared], if_invalid: Callable[[InvalidError], Any] | None = None
) -> Callable[[Callable[[Input, Declared], Result]], Callable[Concatenate[Input, P], Result]]:
    """Turn `function(input, options)` into one that takes each option as an argument.

    With `if_invalid`, the function returns what that makes of an `InvalidError`.
    """

    def decorate(function: Callable[[Input, Declared], Result]) -> Any:
        own = inspect.signature(function)
        first = next(iter(own.parameters.values()))
        signature = own.replace(parameters=[first, *_parameters(options)])

        @functools.wraps(function)
        def with_arguments(*args: Any, **keywords: Any) -> Result:
            try:
                given = signature.bind(*args, **keywords).arguments
            except TypeError as error:
                raise TypeError(f"{function.__name__}() {error}") from None
            try:
                return function(given.pop(first.name), validated(options, given))
            except InvalidError as error:
                if if_invalid is None:
                    raise
                return cast(Result, if_invalid(error))

        with_arguments.__signature__ = signature  # type: ignore[attr-defined]
        return with_arguments

    return decorate


def validated(options: Callable[..., Declared], given: Mapping[str, Any]) -> Declared:
    """Build the options. A mistyped value is refused, so that it cannot act as the default."""
    values = dict(given)
    for option in declared(options):
        spelled = [values.pop(name) for name in option.spellings if name in values]
        if spelled and option.is_repeatable:
            if NoneType in get_args(option.type):
                spelled = [value for value in spelled if value is not None]
            entries = [_entries(option, value) for value in spelled]
            values[option.name] = (
                [e for some in entries for e in some] if entries else option.default
            )
        elif spelled:
            values[option.name] = _checked(option, spelled[0])
    built = options(**values)
    require_limits(built.limits)
    return built


def require_switch(options: Options, switch: str, *groups: Any) -> None:
    """Refuse an option of `groups` that would do nothing, since `switch` is off."""
    always = {option.name for option in declared(SourceOptions)}
    for option in (option for group in groups for option in declared(group)):
        value = getattr(options, option.name)
        is_given = bool(value) if option.is_repeatable else value is not option.default
        if is_given and option.name not in always and not getattr(options, switch):
            raise InvalidError.of("invalid-option", f"`{option.name}` goes with `{switch}`.")


def _parameters(options: Callable[..., Options]) -> list[inspect.Parameter]:
    parameters = dict(inspect.signature(options).parameters)
    for option in declared(options):
        parameter = parameters[option.name] = parameters[option.name].replace(
            annotation=option.type
        )
        if singular := option.about.singular:
            parameters[singular] = parameter.replace(name=singular, kind=parameter.KEYWORD_ONLY)
    limits = parameters.pop("limits")
    return [*parameters.values(), limits]


def _entries(option: Option, value: Any) -> list[Any]:
    """Return the values of a repeatable option, which may also be one string or a mapping."""
    if option.takes_pairs and isinstance(value, Mapping):
        return [*value.items()]
    entries = [value] if isinstance(value, str) and value else listed(option.name, value)
    for entry in () if option.takes_pairs else entries:
        require_string(option.name, entry)
    return entries


def _checked(option: Option, value: Any) -> Any:
    name = option.name
    literal = next(
        (t for t in (option.type, *get_args(option.type)) if get_origin(t) is Literal), None
    )
    if literal and value is None:
        return option.default
    if literal and value not in (choices := get_args(literal)):
        message = f"`{name}` is one of {', '.join(choices)}, not {quote(value)}."
        raise InvalidError.of("invalid-option", message)
    if option.type is int and (type(value) is not int or value < 1):
        raise InvalidError.of(
            "invalid-option", f"`{name}` is a positive integer, not {quote(value)}."
        )
    numbers = {int | None: (int,), float | None: (int, float)}.get(option.type)
    if numbers and value is not None and not (isinstance(value, numbers) and 0 <= value < 2**63):
        what = "a number" if float in numbers else "an integer"
        message = f"`{name}` is {what} from 0 up, not {quote(value)}."
        raise InvalidError.of("invalid-option", message)
    if option.type == str | None:
        require_text(**{name: value})
    return listed(name, value) if option.default == () else value
