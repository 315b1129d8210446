// Receiver runs the OpenTelemetry Collector's OTLP receiver on the two addresses that it is given, gRPC and HTTP.
// Further arguments are settings for both, such as tls::cert_file=PATH.
// It prints "ready", then a line for each span and sum, and ends with its input.
// It is a module of its own so that the Collector stays out of Bridle's dependencies.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/receivertest"
)

func main() {
	ctx, factory := context.Background(), otlpreceiver.NewFactory()
	config, settings := factory.CreateDefaultConfig(), receivertest.NewNopSettings(factory.Type())
	values := map[string]any{}
	for i, protocol := range []string{"protocols::grpc::", "protocols::http::"} {
		values[protocol+"endpoint"] = os.Args[1+i]
		for _, setting := range os.Args[3:] {
			key, value, _ := strings.Cut(setting, "=")
			values[protocol+key] = value
		}
	}
	check(confmap.NewFromStringMap(values).Unmarshal(config))

	traces, err := consumer.NewTraces(printSpans)
	check(err)
	metrics, err := consumer.NewMetrics(printSums)
	check(err)
	_, err = factory.CreateTraces(ctx, settings, config, traces)
	check(err)
	receiver, err := factory.CreateMetrics(ctx, settings, config, metrics) // One config gives one shared receiver.
	check(err)
	check(receiver.Start(ctx, componenttest.NewNopHost()))
	fmt.Println("ready")
	_, err = io.Copy(io.Discard, os.Stdin)
	check(err)
}

func printSpans(_ context.Context, traces ptrace.Traces) error {
	for _, resource := range traces.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				fmt.Println("span", span.Name(), resource.Resource().Attributes().AsRaw())
			}
		}
	}
	return nil
}

func printSums(_ context.Context, metrics pmetric.Metrics) error {
	for _, resource := range metrics.ResourceMetrics().All() {
		for _, scope := range resource.ScopeMetrics().All() {
			for _, metric := range scope.Metrics().All() {
				if metric.Type() == pmetric.MetricTypeSum {
					fmt.Println("sum", metric.Name(), metric.Sum().AggregationTemporality(), metric.Sum().DataPoints().At(0).IntValue())
				}
			}
		}
	}
	return nil
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
