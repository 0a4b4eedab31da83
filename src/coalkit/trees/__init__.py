"""Integer-array trees and their edits."""
