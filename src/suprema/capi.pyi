from typing import Any

api: Any

def seed_for(rng: Any) -> int: ...
