"""LangGraph's own recipe: an agent, its human-in-the-loop middleware and Postgres checkpoints."""

from functools import cache

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.types import Command
from opentelemetry.instrumentation.genai.langchain import LangChainInstrumentor

from benchmarks.peers import shared

LangChainInstrumentor().instrument()


@cache
def agent(shortcut=False):
    """With `return_direct`, a tool's result ends the run with no closing model call."""
    rebook = tool(shared.rebook, return_direct=shortcut)
    return create_agent(
        ChatOpenAI(**shared.MODEL),
        [shared.lookup_booking, shared.search_alternatives, rebook],
        system_prompt=shared.INSTRUCTIONS,
        middleware=[HumanInTheLoopMiddleware({"rebook": True})],
        checkpointer=AsyncPostgresSaver(shared.pool),
    )


async def set_up():
    await agent().checkpointer.setup()


async def invoke(given, run_id, mode):
    config = {"configurable": {"thread_id": run_id}}
    durability = "exit" if "exit" in mode else None
    return await agent("shortcut" in mode).ainvoke(given, config, durability=durability)


async def start(run_id, text, mode):
    result = await invoke({"messages": [{"role": "user", "content": text}]}, run_id, mode)
    return result["__interrupt__"][0].value["action_requests"][0]["args"]


async def resume(run_id, approved, mode):
    decision = {"type": "approve" if approved else "reject"}
    result = await invoke(Command(resume={"decisions": [decision]}), run_id, mode)
    return result["messages"][-1].content


app = shared.serve(set_up, start, resume)
