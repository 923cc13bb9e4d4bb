//! S3 and HDFS: the file systems, and checkpoints on them.

mod contract;
mod files;
mod hdfs;
mod job;
mod pace;
mod s3;
