# docker build --build-arg PG_MAJOR=18 -t idgen .
# docker run -e POSTGRES_PASSWORD=secret idgen -c idgen.node_id=1
ARG PG_MAJOR=18

FROM postgres:${PG_MAJOR} AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ make "postgresql-server-dev-$PG_MAJOR"
COPY Makefile idgen.control /idgen/
COPY src /idgen/src
COPY sql /idgen/sql
RUN make -C /idgen install DESTDIR=/staged

FROM postgres:${PG_MAJOR}
COPY --from=build /staged/ /
