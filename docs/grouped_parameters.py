"""Give each parameter of the API page its own type and default.

Where a docstring lists several together, Griffe gives them all those of the first.
"""

import griffe


class GroupedParameters(griffe.Extension):
    def on_function(self, *, func, **_):
        self._correct(func)

    def on_class(self, *, cls, **_):
        self._correct(cls)

    def _correct(self, owner):
        for section in owner.docstring.parsed if owner.docstring else ():
            if section.kind is not griffe.DocstringSectionKind.parameters:
                continue
            for listed in section.value:
                own = owner.parameters[listed.name]
                listed.default = own.default
                if any(listed.annotation is other.annotation for other in owner.parameters):
                    listed.annotation = own.annotation
