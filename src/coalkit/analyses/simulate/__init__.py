"""Gene trees and haplotypes drawn from a population tree."""
