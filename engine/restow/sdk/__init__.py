"""What an action is written against."""

from restow.model.errors import RestowError
from restow.model.objects import Obj, Ref
from restow.sdk.action import Action, Order
from restow.sdk.context import Context
from restow.sdk.item import Item

__all__ = ["Action", "Context", "Item", "Obj", "Order", "Ref", "RestowError"]
