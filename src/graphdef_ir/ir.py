"""Graphs as Python objects: find nodes, walk edges, and change them."""

from graphdef_ir.converter.api.ir.files import load, save
from graphdef_ir.converter.api.ir.graph import Graph
from graphdef_ir.converter.api.ir.model import Model, Signature
from graphdef_ir.converter.api.ir.node import Node, Usage, Value

__all__ = ["Graph", "Model", "Node", "Signature", "Usage", "Value", "load", "save"]
