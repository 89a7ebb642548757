"""Lay answers out as rows, for trees and tables."""
