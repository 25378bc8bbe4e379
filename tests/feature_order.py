"""The import-linter contract that enforces the order of `rankings.registry.FEATURES`."""

from importlinter import Contract, ContractCheck, output

from rankings.registry import FEATURES

# One screen or endpoint may combine several features, so these modules may import any feature.
INTERFACE_MODULES = {"admin", "api", "forms", "pages"}


def split_module(module):
    """Returns the feature that contains `module` and whether it is an interface module, or None outside features."""
    match module.split("."):
        case ["rankings", "features", feature, *rest]:
            return feature, not INTERFACE_MODULES.isdisjoint(rest[:1])
    return None


def iter_violations(graph):
    for importer in sorted(graph.modules):
        if not (source := split_module(importer)):
            continue
        feature, is_interface = source
        if feature not in FEATURES:
            yield f"{importer}: {feature} is not in the registry"
        elif not is_interface:
            allowed_features = FEATURES[: FEATURES.index(feature) + 1]
            for imported in sorted(graph.find_modules_directly_imported_by(importer)):
                target = split_module(imported)
                if imported.startswith("rankings.web") or (target and target[1]):
                    yield f"{importer} -> {imported}: only an interface module may import that"
                elif target and target[0] not in allowed_features:
                    yield f"{importer} -> {imported}: {target[0]} follows {feature} in the registry"


class FeatureOrderContract(Contract):
    def check(self, graph, verbose):
        violations = list(iter_violations(graph))
        return ContractCheck(kept=not violations, metadata={"violations": violations})

    def render_broken_contract(self, check):
        for violation in check.metadata["violations"]:
            output.print_error(violation)
