<?xml version="1.0" encoding="UTF-8"?>
<config>
  <luceneMatchVersion>9.12</luceneMatchVersion>
  <schemaFactory class="ClassicIndexSchemaFactory"/>

  <indexConfig>
    <ramBufferSizeMB>256</ramBufferSizeMB>
  </indexConfig>

  <updateHandler class="solr.DirectUpdateHandler2">
    <updateLog/>
    <autoCommit>
      <maxTime>60000</maxTime>
      <openSearcher>false</openSearcher>
    </autoCommit>
  </updateHandler>

  <query>
    <filterCache size="256"/>
    <enableLazyFieldLoading>true</enableLazyFieldLoading>
  </query>

  <requestHandler name="/select" class="solr.SearchHandler">
    <lst name="defaults">
      <str name="echoParams">none</str>
      <str name="indent">false</str>
      <str name="df">indicators</str>
      <str name="sow">true</str>
      <!-- A hit is only an id and a score, so shards need no second request for its fields. -->
      <str name="distrib.singlePass">true</str>
    </lst>
    <arr name="components">
      <str>query</str>
    </arr>
  </requestHandler>
</config>
