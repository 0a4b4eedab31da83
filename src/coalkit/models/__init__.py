"""Gene trees, population trees and their moves, as integer arrays."""
