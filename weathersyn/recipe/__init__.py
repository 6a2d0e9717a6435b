"""Recipes: what to build from a dataset."""

from weathersyn.recipe.loading import load_recipe, shipped_recipes
from weathersyn.recipe.schema import Recipe

__all__ = ["Recipe", "load_recipe", "shipped_recipes"]
