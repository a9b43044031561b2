"""What an action is written against."""

from restow.model.errors import ItemError, RestowError
from restow.model.objects import Obj, Ref
from restow.sdk.action import Action, Order
from restow.sdk.context import Context
from restow.sdk.item import Item
from restow.sdk.task import NotYet, Task

__all__ = ["Action", "Context", "Item", "ItemError", "NotYet", "Obj", "Order", "Ref", "RestowError", "Task"]
