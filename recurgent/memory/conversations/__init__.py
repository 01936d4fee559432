"""Conversations, kept as daily notes and searched turn by turn."""

from .tools import Turn, capture_conversation, search_conversations

__all__ = ["Turn", "capture_conversation", "search_conversations"]
