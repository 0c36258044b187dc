"""What a plant reads: MQTT, Prometheus and Modbus TCP. docs/outputs.md describes each."""
