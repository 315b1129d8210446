"""Talks to Bridle with OpenAI's SDK. Usage: openai_client.py BASE_URL TOKEN."""

import re
import sys

import openai

MODEL = "shop/ops"
PIXEL = "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
client = openai.OpenAI(base_url=sys.argv[1], api_key=sys.argv[2], _strict_response_validation=True)
chat = client.with_options(default_headers={"X-Chat-Id": "one"}).chat.completions


def user(content):
    return {"role": "user", "content": content}


def streamed(messages):
    with chat.stream(model=MODEL, messages=messages, stream_options={"include_usage": True}) as stream:
        return stream.get_final_completion()


def fails(kind, text, call):
    try:
        call()
    except kind as error:
        assert text in error.body["message"], error
    else:
        raise AssertionError(f"no {kind.__name__}")


assert [model.id for model in client.models.list()] == [MODEL]
assert client.models.retrieve(MODEL).owned_by == "shop"

picture = user([{"type": "text", "text": "Look."}, {"type": "image_url", "image_url": {"url": PIXEL}}])
reply = client.chat.completions.create(model=MODEL, messages=[picture], stop="END", temperature=0)
assert reply.choices[0].message.content == "I see 1 messages and 1 images.", reply

messages = [user("List the pods.")]
for reply in streamed(messages), chat.create(model=MODEL, messages=messages):
    assert "checkout-7d9f" in reply.choices[0].message.content, reply
    assert reply.choices[0].finish_reason == "stop" and not reply.choices[0].message.tool_calls, reply
    assert (reply.usage.total_tokens, reply.usage.prompt_tokens_details.cached_tokens) == (220, 120), reply

messages += [reply.choices[0].message, user("File a ticket.")]
asked = streamed(messages).choices[0].message.content
assert '"title": "Checkout"' in asked, asked
messages += [{"role": "assistant", "content": asked}, user(re.search(r"`(approve \w+)`$", asked)[1])]
for _ in range(2):
    assert "OPS-101" in streamed(messages).choices[0].message.content

edited = chat.create(model=MODEL, messages=[*messages[:2], user("Never mind.")])
assert edited.choices[0].message.content == "I see 5 messages and 0 images.", edited

fails(openai.NotFoundError, "no agent", lambda: chat.create(model="shop/none", messages=messages))
fails(openai.AuthenticationError, "token", lambda: client.with_options(api_key="wrong").models.list())
fails(openai.InternalServerError, "content filter", lambda: client.chat.completions.create(model=MODEL, messages=[user("Fail.")]))
fails(openai.APIError, "content filter", lambda: streamed([user("Fail.")]))
