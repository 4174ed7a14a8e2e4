"""pydantic-ai's model for each protocol, and how each is told an effort.

Each imports only its own library, since that takes seconds. None retries by itself: a retry has to be shown.
"""

import os
from typing import Any

from pydantic_ai.models import Model

from researchkit.api_member.order import Order

_NO_KEY = "none"  # the libraries refuse to start without one


def model_for(order: Order) -> Model:
    key = os.environ.pop("RESEARCHKIT_API_KEY", _NO_KEY)
    if order.protocol == "anthropic":
        return _anthropic(order, key)
    if order.protocol == "google":
        return _google(order, key)
    return _like_openai(order, key)


def _anthropic(order: Order, key: str) -> Model:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    client = AsyncAnthropic(base_url=order.base_url.removesuffix("/v1"), api_key=key, max_retries=0)
    return AnthropicModel(order.model, provider=AnthropicProvider(anthropic_client=client))


def _google(order: Order, key: str) -> Model:
    from google.genai.types import HttpRetryOptions
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    base_url = order.base_url.removesuffix("/v1beta")
    provider = GoogleProvider(api_key=key, base_url=base_url, retry_options=HttpRetryOptions(attempts=1))
    return GoogleModel(order.model, provider=provider)


def _like_openai(order: Order, key: str) -> Model:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    client = AsyncOpenAI(base_url=order.base_url, api_key=key, max_retries=0)
    whole_replies = OpenAIModelProfile(openai_chat_streaming_requires_finish_reason=True)
    if order.protocol == "openrouter":
        from pydantic_ai.models.openrouter import OpenRouterModel
        from pydantic_ai.providers.openrouter import OpenRouterProvider

        return OpenRouterModel(order.model, provider=OpenRouterProvider(openai_client=client), profile=whole_replies)
    if order.protocol == "ollama":
        from pydantic_ai.providers.ollama import OllamaProvider

        return OpenAIChatModel(order.model, provider=OllamaProvider(openai_client=client), profile=whole_replies)
    if order.protocol == "responses":
        return OpenAIResponsesModel(order.model, provider=OpenAIProvider(openai_client=client))
    return OpenAIChatModel(order.model, provider=OpenAIProvider(openai_client=client), profile=whole_replies)


def usual_settings(order: Order) -> dict[str, Any]:
    if order.protocol == "anthropic":  # or every tool call pays for the whole conversation again
        return {"anthropic_cache_messages": True}
    if order.protocol == "responses":
        return {"openai_store": False}
    if order.protocol == "openrouter":
        # It would cut the middle out of a prompt that is too long, and say nothing.
        whole_prompts = {"plugins": [{"id": "context-compression", "enabled": False}]}
        return {"openrouter_usage": {"include": True}, "openrouter_cache_messages": True, "extra_body": whole_prompts}
    return {}


def effort_settings(order: Order, model: Model) -> dict[str, Any] | None:
    """None where it cannot be sent. The general `thinking` is dropped in silence for a model that is not known."""
    if order.effort is None:
        return {}
    if order.protocol == "openrouter":
        return {"openrouter_reasoning": {"effort": order.effort}}
    if order.protocol in ("anthropic", "google"):
        can_think = model.profile.get("supports_thinking") or model.profile.get("thinking_always_enabled")
        return {"thinking": order.effort} if can_think else None
    return {"openai_reasoning_effort": order.effort}
