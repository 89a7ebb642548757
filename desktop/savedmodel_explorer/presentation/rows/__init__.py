"""These modules lay answers out as rows, for trees and tables."""
