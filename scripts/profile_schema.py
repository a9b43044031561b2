"""Prints the JSON Schema of profiles, which is kept as docs/profile.schema.json."""

import json
from typing import Annotated

from pydantic import Field, TypeAdapter

from restow.util.documents import Model

# Finding the descriptions in the source takes too long for every run of restow.
Model.model_config["use_attribute_docstrings"] = True

from restow.kinds.profiles.cloud_schema import Cloud  # noqa: E402
from restow.kinds.profiles.schema import Profile  # noqa: E402

schema = TypeAdapter(Annotated[Profile | Cloud, Field(title="A restow profile")]).json_schema()
print(json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}, indent=1))
