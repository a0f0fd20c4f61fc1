"""Lets the API pages show the values of defaults that the source gives by a private name."""

import griffe

VALUES = {
    "USUAL_TIME": "'ds'",
    "USUAL_SERIES": "'unique_id'",
    "USUAL_CUTOFF": "'cutoff'",
    "USUAL_MARGIN": "0.2",
    "_KEEP": "...",
}


class ShowValues(griffe.Extension):
    def on_function_instance(self, *, func, **_):
        for parameter in func.parameters:
            parameter.default = VALUES.get(str(parameter.default), parameter.default)
