"""Protobuf bytes to ProtoJSON values and back, by a plan made once for each type of message.

`json_format` is several times slower, rounds large integers and turns 1 into 1.0.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import pybase64
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass
from google.protobuf.unknown_fields import UnknownFieldSet

from a2a_bridge.protocol.bindings.grpc import scalars, values, wire
from a2a_bridge.protocol.errors import Malformed, Untranslatable
from a2a_bridge.protocol.hub import Json
from a2a_bridge.protocol.losses import count_loss

Read = Callable[[Any], Any]
Write = Callable[[Any, int], Any]  # It takes a value and its depth.

_VALUE = "google.protobuf.Value"
# By protobuf's type, or by a message's name. What needs no reading has no reader.
_CONVERTERS: dict[int | str, tuple[Read | None, Write]] = {
    FieldDescriptor.TYPE_STRING: (None, values.write_text),
    FieldDescriptor.TYPE_BOOL: (None, scalars.write_bool),
    FieldDescriptor.TYPE_INT32: (None, scalars.write_int32),
    FieldDescriptor.TYPE_BYTES: (pybase64.b64encode_as_string, scalars.write_bytes),
    "google.protobuf.Timestamp": (scalars.read_time, scalars.write_time),
    "google.protobuf.Struct": (values.read_struct, values.write_struct),
    _VALUE: (values.read_value, values.write_value),
}


def parse(data: bytes, message_type: type[Message]) -> Message:
    wire.check_size(data, message_type.DESCRIPTOR)
    try:
        return message_type.FromString(data)
    except DecodeError:
        raise wire.explain(data, message_type.DESCRIPTOR) from None


def decode(data: bytes, message_type: type[Message]) -> Json:
    message, plan = parse(data, message_type), _plan(message_type.DESCRIPTOR)
    try:
        return plan.read(message)
    except Malformed as fault:
        _clear_well_known_types(message)
        raise Untranslatable(fault.field, fault.problem, plan.read(message)) from None


def encode(value: Json, message_type: type[Message]) -> bytes:
    return message_type(**_plan(message_type.DESCRIPTOR).write(value, 0)).SerializeToString()


class _Plan:
    def __init__(self, descriptor: Any) -> None:
        self._unknown = f"{descriptor.name[0].lower()}{descriptor.name[1:]}.(unknown)"
        self._readers: dict[Any, tuple[str, Read | None]] = {}
        self._writers: dict[str, tuple[str, Write]] = {}
        for field in descriptor.fields:
            read, write = _converters(field)
            self._readers[field] = field.json_name, read
            self._writers[field.json_name] = field.name, write
        # Most values are strings, and one in ASCII needs no further check.
        writers = self._writers.items()
        self._texts = {
            name: field for name, (field, write) in writers if write is values.write_text
        }
        self._nullable = {one.name for one in descriptor.fields if _type(one) == _VALUE}
        choices = ({field.name for field in oneof.fields} for oneof in descriptor.oneofs)
        self._choices = [names for names in choices if len(names) > 1]

    def read(self, message: Message) -> Json:
        value = {}
        try:
            for field, item in message.ListFields():
                name, read = self._readers[field]
                value[name] = read(item) if read else item
        except Malformed as fault:
            raise _within(fault, name) from None
        if len(UnknownFieldSet(message)):
            count_loss(self._unknown)
        return value

    def write(self, value: Any, depth: int) -> Json:
        """The arguments of the message's constructor."""
        if type(value) is not dict:
            raise Malformed("", "must be an object")
        fields = {}
        try:
            for name, item in value.items():
                if type(item) is str and name in self._texts and item.isascii():
                    fields[self._texts[name]] = item
                elif name not in self._writers:
                    count_loss(self._unknown)
                else:
                    field, write = self._writers[name]
                    if item is not None or field in self._nullable:
                        fields[field] = write(item, depth + 1)
        except Malformed as fault:
            raise _within(fault, name) from None
        for names in self._choices if len(fields) > 1 else ():
            if len(chosen := names.intersection(fields)) > 1:  # Protobuf would keep the last.
                raise Malformed("", f"may hold only one of {' and '.join(sorted(chosen))}")
        return fields


_plan = cache(_Plan)


class _EnumNames(dict[int, str]):
    def __missing__(self, number: int) -> int:
        return number


def _type(field: Any) -> Any:
    return field.message_type.full_name if field.message_type else field.type


def _converters(field: Any) -> tuple[Read | None, Write]:
    if field.message_type and field.message_type.GetOptions().map_entry:
        item = field.message_type.fields_by_name["value"]
        read, write = _item_converters(item)
        item_type = item.message_type and GetMessageClass(item.message_type)
        return partial(_read_map, read), partial(_write_map, write, item_type)
    read, write = _item_converters(field)
    if field.is_repeated:
        return partial(_read_list, read) if read else list, partial(_write_list, write)
    return read, write


def _item_converters(field: Any) -> tuple[Read | None, Write]:
    if field.enum_type:
        numbers = {one.name: one.number for one in field.enum_type.values}
        names = {number: name for name, number in numbers.items()}
        return _EnumNames(names).__getitem__, partial(scalars.write_enum, numbers)
    if field.message_type and _type(field) not in _CONVERTERS:
        plan = _plan(field.message_type)
        return plan.read, plan.write
    return _CONVERTERS[_type(field)]


def _read_list(read: Read, items: Any) -> list[Any]:
    done = []
    try:
        for item in items[:]:  # Protobuf ends a loop over the field itself with an exception.
            done.append(read(item))
    except Malformed as fault:
        raise fault.within(f"[{len(done)}]") from None
    return done


def _write_list(write: Write, items: Any, depth: int) -> list[Any]:
    if type(items) is not list:
        raise Malformed("", "must be a list")
    done = []
    try:
        for item in items:
            done.append(write(item, depth))
    except Malformed as fault:
        raise fault.within(f"[{len(done)}]") from None
    return done


def _read_map(read: Read | None, items: Any) -> Json:
    return {key: read(items[key]) if read else items[key] for key in sorted(items)}


def _write_map(write: Write, item_type: type[Message] | None, items: Any, depth: int) -> Json:
    if type(items) is not dict:
        raise Malformed("", "must be an object")
    done = {values.write_text(key): write(item, depth + 1) for key, item in items.items()}
    return {key: item_type(**item) for key, item in done.items()} if item_type else done


def _within(fault: Malformed, name: str) -> Malformed:
    is_item = fault.field.startswith("[")
    return Malformed(name + fault.field, fault.problem) if is_item else fault.within(name)


def _clear_well_known_types(message: Message) -> None:
    """Only these can hold what JSON cannot, such as NaN or a time past the year 9999."""
    for field, item in message.ListFields():
        if not field.message_type:
            continue
        if _type(field) in _CONVERTERS or field.message_type.GetOptions().map_entry:
            message.ClearField(field.name)
        else:
            for inner in item if field.is_repeated else (item,):
                _clear_well_known_types(inner)
