"""The questions that people fit a curve for, each written once for every kind of fit."""
