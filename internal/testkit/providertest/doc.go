// Package providertest writes models' answers in each provider's wire format, for the adapters' tests and the benchmark.
package providertest
