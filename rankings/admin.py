"""Registers each feature's admin pages. Django imports this module at start-up."""

from rankings.registry import import_feature_modules

import_feature_modules("admin")
