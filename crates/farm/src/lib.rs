//! Hands trials to workers over NATS JetStream and S3. Internal to buildmend.
